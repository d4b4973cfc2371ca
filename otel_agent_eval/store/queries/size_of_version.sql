SELECT count(*) AS n FROM _listed_records
WHERE version = $version AND app = _app_label($app)
