"""Compute opinion trends, rising complaints, comparisons within a category, and the rating cost of complaints."""
