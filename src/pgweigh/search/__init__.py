"""From cases and their counts to further cases: mutations, growth and reduction; pure."""
