"""The networks are built of these layers."""
