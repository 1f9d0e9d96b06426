"""The four kinds of target: classes, several labels, grades and amounts."""
