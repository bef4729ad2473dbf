"""One build against another: what changed, and the gates that CI decides by."""
