"""The `justify` stage (Musto et al.): select the sentences that praise and criticise each item."""
