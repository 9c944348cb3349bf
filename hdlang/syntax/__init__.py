"""Model text to syntax trees and back. Nothing here knows about data."""
