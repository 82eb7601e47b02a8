"""The pages of `katan play` and `katan replay`, and the server behind them."""
