"""A throwaway Label Studio and backend on loopback, for `make demo` and for the tests."""
