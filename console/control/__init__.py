"""Staff sign-in, roles, maker-checker approval of every change, and the staff log."""
