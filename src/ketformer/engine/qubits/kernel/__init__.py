"""The CPU kernel. It reads a circuit as a table, so it compiles once per machine, whatever the model.

`call` hands a batch to `sweeps`, which walks the table; `steps` turns a row of it into `passes` over the amplitudes.
For large states, `large` hands one stage at a time to `tiles`, which uses the same steps, and `segments` measures.
"""
