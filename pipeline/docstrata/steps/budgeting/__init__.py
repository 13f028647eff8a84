"""What a run can afford: estimates of its parts' costs, and the choice among them."""
