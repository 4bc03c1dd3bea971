"""Say why: reasons, what would change the answer, rules, SHAP values and importance."""
