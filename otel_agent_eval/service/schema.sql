SELECT view_name AS name, list({'name': column_name, 'type': data_type} ORDER BY column_index) AS columns
FROM duckdb_views() AS v
JOIN duckdb_columns() AS c ON c.table_oid = v.view_oid
WHERE NOT v.internal AND NOT starts_with(view_name, '_')
GROUP BY view_name
ORDER BY view_name
