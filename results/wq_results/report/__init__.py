"""What people read: tables in a terminal, and one offline HTML page."""
