"""Utilities that are independent of text and models."""
