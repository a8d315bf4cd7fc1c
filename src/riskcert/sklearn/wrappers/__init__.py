"""Any classifier or regressor, certified on rows that it was not fitted on."""
