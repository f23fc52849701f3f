"""Keep each commit's changes in the database's ledger, and put its rows back."""
