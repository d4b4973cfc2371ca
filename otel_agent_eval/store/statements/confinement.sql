-- None of this can be undone by a SELECT, the only statement that the sandbox runs.
SET memory_limit = '@{memory_mb}MB';
SET temp_directory = '';
SET autoinstall_known_extensions = false;
SET autoload_known_extensions = false;
SET allowed_directories = @folders;
SET enable_external_access = false
