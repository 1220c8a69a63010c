"""The figures of Alves, "Online Large-Scale Hypothesis Testing with Corrupted Data" (Naval
Postgraduate School, 2024), drawn again from simulations, and those that it left open."""
