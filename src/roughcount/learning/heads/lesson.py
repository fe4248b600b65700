from roughcount.learning.heads.fit import Fit as Lesson

__all__ = ["Lesson"]
