"""Stories in neither English nor Chinese are clustered by their terms. All are made up."""

import pytest

import rmir

# Two reports of a ferry's sinking, then two of a rise in interest rates.
STORIES = {
    "ru": [
        "Паром затонул у берегов Карска, спасатели ищут двадцать пассажиров",
        "У берегов Карска затонул паром: спасатели ищут пассажиров",
        "Центральный банк повысил ключевую ставку из-за инфляции",
        "Из-за инфляции центральный банк снова повысил ключевую ставку",
    ],
    "ar": [
        "غرق عبارة قبالة سواحل كارسك وفرق الإنقاذ تبحث عن الركاب",
        "فرق الإنقاذ تبحث عن الركاب بعد غرق عبارة قبالة كارسك",
        "البنك المركزي يرفع سعر الفائدة بسبب التضخم",
        "بسبب التضخم البنك المركزي يرفع سعر الفائدة مجددا",
    ],
    "ja": [
        "カルスク沖でフェリーが沈没、救助隊が乗客を捜索している",
        "フェリーがカルスク沖で沈没し、救助隊は乗客の捜索を続けた",
        "中央銀行がインフレ対策で政策金利を引き上げた",
        "インフレ対策として中央銀行は政策金利を再び引き上げ",
    ],
    "ko": [
        "카르스크 앞바다 여객선 침몰, 구조대 승객 수색",
        "여객선 카르스크 앞바다에서 침몰 구조대 승객 수색 계속",
        "중앙은행 물가 상승에 기준금리 인상 결정",
        "물가 상승에 중앙은행 기준금리 다시 인상",
    ],
    "th": [
        "เรือข้ามฟากล่มนอกชายฝั่งคาร์สก์ หน่วยกู้ภัยเร่งค้นหาผู้โดยสาร",
        "หน่วยกู้ภัยค้นหาผู้โดยสารหลังเรือข้ามฟากล่มที่ชายฝั่งคาร์สก์",
        "ธนาคารกลางขึ้นอัตราดอกเบี้ยเพื่อสกัดเงินเฟ้อ",
        "เงินเฟ้อสูงทำให้ธนาคารกลางขึ้นอัตราดอกเบี้ยอีกครั้ง",
    ],
    "hi": [
        "कार्स्क तट के पास नौका डूबी, बचाव दल यात्रियों की तलाश में",
        "नौका कार्स्क तट पर डूबी, यात्रियों की तलाश में बचाव दल",
        "महंगाई के कारण केंद्रीय बैंक ने ब्याज दर बढ़ाई",
        "केंद्रीय बैंक ने महंगाई के कारण फिर ब्याज दर बढ़ाई",
    ],
    "de": [
        "Fähre vor Karsk gesunken, Rettungskräfte suchen zwanzig Fahrgäste",
        "Rettungskräfte suchen Fahrgäste: Fähre vor Karsk gesunken",
        "Zentralbank erhöht Leitzins wegen hoher Inflation",
        "Wegen der Inflation erhöht die Zentralbank erneut den Leitzins",
    ],
}


@pytest.mark.parametrize("language", STORIES)
def test_reports_cluster_by_event_in_other_languages(language, tmp_path):
    stories = [
        {"id": n, "time": f"2024-03-05T1{n}:00", "title": title, "lang": language}
        for n, title in enumerate(STORIES[language])
    ]
    with rmir.open(tmp_path / "news.db") as archive:
        ferry_1, ferry_2, bank_1, bank_2 = (row["event"] for row in archive.detect(stories))
    assert None not in (ferry_1, bank_1)
    assert ferry_1 == ferry_2 != bank_1 == bank_2
