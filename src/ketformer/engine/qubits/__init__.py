"""State-vector simulation of qubit circuits: plan -> tables -> CPU kernel or XLA path -> measurements."""
