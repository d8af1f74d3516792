from pgmws.data.values import frozen, plain, to_array

__all__ = ["frozen", "plain", "to_array"]
