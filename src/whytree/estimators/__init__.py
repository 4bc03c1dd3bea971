"""The library's door: trees and forests that follow scikit-learn's conventions."""
