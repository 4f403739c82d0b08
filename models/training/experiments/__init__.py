"""`nitlift experiments`: the experiments of Cheng et al., rerun on the footage at hand."""
