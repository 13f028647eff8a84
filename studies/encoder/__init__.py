"""Measure what each economy of the encoder gains in speed, and costs in accuracy."""
