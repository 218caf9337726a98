"""Differential and linear trails, by SAT and MILP."""
