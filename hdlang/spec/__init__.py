"""What a model's text means before it meets data: terms, trees and priors, with every name resolved."""
