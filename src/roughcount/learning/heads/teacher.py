from roughcount.learning.heads.fitter import HeadFitter as Teacher

__all__ = ["Teacher"]
