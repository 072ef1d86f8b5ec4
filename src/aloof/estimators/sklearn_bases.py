"""scikit-learn's base classes, with outlines of them for mypy.

scikit-learn ships no types, and mypy lets a subclass of an unknown class take any argument and
have any attribute. Other checkers read scikit-learn's source, and should see the real classes.
"""

from typing import Any, Self

MYPY = False  # mypy alone takes this name to be true

if MYPY:

    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]:
            raise NotImplementedError

        def set_params(self, **parameters: Any) -> Self:
            raise NotImplementedError

        def __sklearn_tags__(self) -> Any:
            raise NotImplementedError

    class OutlierMixin: ...

    class TransformerMixin: ...

    class ClassNamePrefixFeaturesOutMixin:
        def get_feature_names_out(self, input_features: Any = None) -> Any:
            raise NotImplementedError

else:
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        OutlierMixin,
        TransformerMixin,
    )

__all__ = ["BaseEstimator", "ClassNamePrefixFeaturesOutMixin", "OutlierMixin", "TransformerMixin"]
