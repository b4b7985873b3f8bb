from django.http import HttpResponse
from django.urls import path

DEBUG = True
ROOT_URLCONF = __name__
SECRET_KEY = "unused"

urlpatterns = [path("", lambda request: HttpResponse("__RELEASE__"))]
