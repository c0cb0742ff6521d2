"""The losses and steps of the neural link methods, each as an `alternate.Objective`."""
