import gc

# Compiling makes many short-lived objects. At Python's default, it sets off one search for cycles
# after another through all that the imported libraries hold.
gc.set_threshold(100_000, 20, 50)
