"""The methods that score a row from its nearest neighbours."""
