"""Cyclotomic rings, parameter fitting, candidates and the Pareto front."""
