"""The JSON API: the dashboard's questions and answers, for programs."""
