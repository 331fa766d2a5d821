"""`Pricer`s in one process that name the same category learn from each other."""

from typing import ClassVar
from weakref import WeakValueDictionary

from pricer.demand.evidence import Kinship
from pricer.demand.sharing import worth_learning_again
from pricer.engine.evidence import kinship_of
from pricer.engine.seller import Seller


class Category:
    """It lasts as long as any of its members does."""

    _by_name: ClassVar["WeakValueDictionary[str, Category]"] = WeakValueDictionary()

    def __init__(self) -> None:
        self._members: WeakValueDictionary[int, Seller] = WeakValueDictionary()
        self._kinship: Kinship | None = None
        self._learned_from = 0

    @classmethod
    def join(cls, name: str, seller: Seller) -> "Category":
        category = cls._by_name.setdefault(name, cls())
        category._members[id(seller)] = seller
        return category

    def get(self, name: str, /) -> Kinship | None:
        members = [(seller.product, seller.book.account) for seller in self._members.values()]
        offers = sum(each.learned for _, account in members for each in account.family())
        if worth_learning_again(self._learned_from, offers):
            self._kinship, self._learned_from = kinship_of(members), offers
        return self._kinship
