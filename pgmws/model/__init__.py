"""The label model itself: its parameters, exact inference, and the statistics that fit it."""
