def always(gate):
    """A `gate_for` that takes the `caller` header for who is calling."""

    async def gate_for(request, is_hot):
        return gate, request.header(b"caller")

    return gate_for
