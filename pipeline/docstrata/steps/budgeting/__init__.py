"""These modules estimate what each part of a run costs, and choose the parts that it can afford."""
