"""The loops behind SHAP values and permutation importance."""
