"""What the samplers need beyond the IR, computed once before them."""
