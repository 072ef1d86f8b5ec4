"""A result for a reader. It takes plain data, which `model.reporting` gathers from a run.

- `data`            what a report is made of
- `words`           the headline, the main problems, and how the file was read
- `drawing`         colours, axes and marks that the figures share, as Plotly's plain dictionaries
- `figures`         the scatter plot and the distribution of the scores
- `time_figures`    a series with its expected band, and the events of a fleet
- `method_figures`  each method's own picture
- `rendering`       the page, from the files in `page/`, and the display in a notebook
- `summary`         a run and its columns in words, which the terminal shows too
"""
