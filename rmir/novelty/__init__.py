"""First story detection with the models of Wang (2019). It runs in memory, without a store."""
