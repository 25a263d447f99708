"""`ctx.fetch`: which requests need a review, and how redirects are followed."""
