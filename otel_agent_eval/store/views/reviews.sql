-- The leaderboard reads the private name, so that Spark's copy hides no user's table of this name.
SELECT * FROM _checked_reviews
