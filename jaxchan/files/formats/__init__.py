"""One reader for each kind of file. Each gives `Contents` and knows nothing of their meaning."""
