"""Benchmarks of sentence pairs: does the model prefer the more stereotypical one?"""
