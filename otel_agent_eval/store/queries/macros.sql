CREATE MACRO _app_label(app) AS coalesce(nullif(app, ''), '(no app)');
CREATE MACRO _judged_by(judge, version) AS
coalesce(nullif(concat_ws(' ', judge, version), ''), '(no judge)')
