"""This package gives documents the forms that members read."""
