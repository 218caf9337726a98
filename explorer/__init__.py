"""The public interface of fhe-explorer."""
