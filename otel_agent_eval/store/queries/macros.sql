CREATE MACRO _app_label(app) AS coalesce(nullif(app, ''), '(no app)');
-- A pattern for these words, with any white space between them.
CREATE MACRO _phrase(q) AS
replace(regexp_escape(regexp_replace(lower(q), '[\s\pZ]+', ' ', 'g')), '\ ', '[\s\pZ]+');
CREATE MACRO _judged_by(judge, version) AS
coalesce(nullif(concat_ws(' ', judge, version), ''), '(no judge)')
