-- `**` passes over symbolic links, which is how a merged segment leaves the view.
SELECT * FROM read_parquet(@pattern, filename = true, @options)
WHERE regexp_matches(filename, '[/\\][^./\\][^/\\]*\.parquet$')
