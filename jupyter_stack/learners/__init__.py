"""What is particular to a learner's library, and how one learner is fitted on one set of rows."""
