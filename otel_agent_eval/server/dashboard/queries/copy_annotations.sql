CREATE OR REPLACE TABLE kept.annotations AS FROM annotations;
CREATE OR REPLACE TABLE kept.reviews AS FROM reviews
