"""Money is integer minor units inside the package and plain decimal numbers outside."""

from dataclasses import dataclass, field

from pricer.errors import InputError

MAX_PRICE = 10**12  # minor units
MAX_AMOUNT = 10**15  # of one purchase; a float still holds every such integer

# ISO 4217 currencies whose minor unit is not a hundredth.
_WHOLE = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_THOUSANDTHS = "BHD IQD JOD KWD LYD OMR TND"
_DECIMALS = dict.fromkeys(_WHOLE.split(), 0) | dict.fromkeys(_THOUSANDTHS.split(), 3)


@dataclass(slots=True)
class Currency:
    code: str
    decimals: int
    scale: int = field(init=False)

    def __post_init__(self) -> None:
        self.scale = 10**self.decimals

    @classmethod
    def of(cls, code: str, decimals: int | None = None) -> "Currency":
        return cls(code, _DECIMALS.get(code, 2) if decimals is None else decimals)

    def minor(self, amount: float) -> int:
        """Round to the nearest minor unit."""
        return round(amount * self.scale)

    def exact(self, amount: float) -> int:
        """Refuse an amount that cannot be charged as it is written."""
        if not 0 <= amount * self.scale <= MAX_PRICE:
            raise InputError(f"{amount} is not between 0 and {MAX_PRICE // self.scale:,}.")
        minor = self.minor(amount)
        if abs(amount * self.scale - minor) > 1e-3:
            raise InputError(
                f"{amount} has more than the {self.decimals} decimals of {self.code}. "
                "Round it, or raise `decimals`."
            )
        return minor

    def major(self, minor: float) -> float:
        return round(minor) / self.scale
