"""The gender axis: which pronoun goes with which occupation, as the BUG corpus labels them."""
