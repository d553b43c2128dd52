"""./ladder lab: starters made from the real source, bug hunts, and the grader for both."""
